# For `promtool test rules`. Both bots get 10 texts a minute. After four hours, one's traffic changes and its server fails.
rule_files: [../../deploy/alerts.yaml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'ensemble_search_confidence_count{job="steady"}', values: 0+10x360}
      - {series: 'ensemble_search_confidence_sum{job="steady"}', values: 0+7x360}
      - {series: 'ensemble_search_rejections_total{job="steady"}', values: 0+3x360}
      - {series: 'ensemble_search_familiarity_bucket{job="steady",le="0.05"}', values: 0+3x360}
      - {series: 'ensemble_search_answers_total{job="steady",intent="greet"}', values: 0+7x360}
      - {series: 'ensemble_search_failed_swaps_total{job="steady"}', values: 1x360}
      - {series: 'ensemble_search_logged_messages_total{job="steady",outcome="stored"}', values: 0+10x360}
      - {series: 'ensemble_search_fallbacks_total{job="steady",outcome="none"}', values: 0+3x360}
      - {series: 'ensemble_search_fallbacks_total{job="steady",outcome="limit"}', values: 0x360}
      - {series: 'ensemble_search_confidence_count{job="drifting"}', values: 0+10x360}
      - {series: 'ensemble_search_confidence_sum{job="drifting"}', values: 0+9x240 2165+5x119}
      - {series: 'ensemble_search_rejections_total{job="drifting"}', values: 0+1x240 245+5x119}
      - {series: 'ensemble_search_familiarity_bucket{job="drifting",le="0.05"}', values: 0+1x240 245+5x119}
      - {series: 'ensemble_search_answers_total{job="drifting",intent="greet"}', values: 0+9x240 2165+5x119}
      - {series: 'ensemble_search_failed_swaps_total{job="drifting"}', values: 0x300 1x59}
      - {series: 'ensemble_search_logged_messages_total{job="drifting",outcome="delayed"}', values: 0x240 10+10x119}
      - {series: 'ensemble_search_fallbacks_total{job="drifting",outcome="timeout"}', values: 0x240 5+5x119}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 230m, exp_samples: []}
      - expr: count by (job) (ALERTS{alertstate="firing"})
        eval_time: 330m
        exp_samples: [{labels: '{job="drifting"}', value: 7}]
