# Prometheus alert rules for a served model. List this file under `rule_files`. See docs/how-to/serving.md.
# Each rule for drift compares the last hour with the seven days before it, and needs 200 texts in that hour.
groups:
  - name: ensemble-search-drift
    rules:
      - record: job:ensemble_search_read:increase1h
        expr: sum by (job) (increase(ensemble_search_confidence_count[1h]))
      - record: job:ensemble_search_read:increase7d
        expr: sum by (job) (increase(ensemble_search_confidence_count[7d] offset 1h))

      - alert: MoreTextsAreRejected
        expr: |
          sum by (job) (increase(ensemble_search_rejections_total[1h])) / job:ensemble_search_read:increase1h
            - sum by (job) (increase(ensemble_search_rejections_total[7d] offset 1h)) / job:ensemble_search_read:increase7d
            > 0.1
          and job:ensemble_search_read:increase1h >= 200
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The share of rejected texts is up by {{ $value | humanizePercentage }}. Run `review` to see what is new.

      - alert: MoreTextsAreUnfamiliar
        expr: |
          sum by (job) (increase(ensemble_search_familiarity_bucket{le="0.05"}[1h])) / job:ensemble_search_read:increase1h
            - sum by (job) (increase(ensemble_search_familiarity_bucket{le="0.05"}[7d] offset 1h)) / job:ensemble_search_read:increase7d
            > 0.1
          and job:ensemble_search_read:increase1h >= 200
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The share of texts unlike the training data is up by {{ $value | humanizePercentage }}. Run `review`.

      - alert: ConfidenceHasFallen
        expr: |
          sum by (job) (increase(ensemble_search_confidence_sum[7d] offset 1h)) / job:ensemble_search_read:increase7d
            - sum by (job) (increase(ensemble_search_confidence_sum[1h])) / job:ensemble_search_read:increase1h
            > 0.1
          and job:ensemble_search_read:increase1h >= 200
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Mean confidence is down by {{ $value | humanizePercentage }}. If the model is new, consider `rollback`.

      - alert: AnIntentsShareHasMoved
        expr: |
          abs(
            sum by (job, intent) (increase(ensemble_search_answers_total[1h]))
              / on (job) group_left job:ensemble_search_read:increase1h
            - sum by (job, intent) (increase(ensemble_search_answers_total[7d] offset 1h))
              / on (job) group_left job:ensemble_search_read:increase7d
          ) > 0.15
          and on (job) job:ensemble_search_read:increase1h >= 200
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The share of {{ $labels.intent }} has moved by {{ $value | humanizePercentage }}.

  - name: ensemble-search-faults
    rules:
      - alert: ASwapFailed
        expr: max by (job) (increase(ensemble_search_failed_swaps_total[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: A new model could not be swapped in, and the one before it is still serving.

      - alert: MessagesAreNotLogged
        expr: sum by (job) (increase(ensemble_search_logged_messages_total{outcome!="stored"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The run cannot be written. Its disk may be full.

      - alert: TheFallbackOftenFails
        expr: |
          sum by (job) (increase(ensemble_search_fallbacks_total{outcome!~"answered|none"}[15m]))
            / sum by (job) (increase(ensemble_search_fallbacks_total[15m])) > 0.2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The LLM gave no answer for {{ $value | humanizePercentage }} of the unsure texts.
