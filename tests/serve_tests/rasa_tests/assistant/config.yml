# A model-written assistant. Its server does all the understanding, so Rasa trains only the rules.
recipe: default.v1
assistant_id: flights
language: en
pipeline:
- name: DucklingEntityExtractor  # no Duckling server runs
  dimensions: [time, number, amount-of-money]
policies:
- name: RulePolicy
