rule_files: [../../../deploy/alerts.yaml]
tests:
  - name: a sound market
    input_series:
      - { series: 'bidproof_active{service="ledger"}', values: 1x70 }
      - { series: 'bidproof_active{service="auctioneer"}', values: 1x70 }
      - { series: 'bidproof_active{service="verifier"}', values: 1x70 }
      - { series: 'bidproof_active{service="decisions"}', values: 1x70 }
      - { series: 'bidproof_active{service="ledger",instance="standby"}', values: 0x70 }
      - { series: 'bidproof_outbox_age_seconds{service="ledger",instance="standby"}', values: 99x70 }
      - { series: 'bidproof_backlog{service="auctioneer"}', values: 5x70 }
      - { series: 'bidproof_events_total{service="ledger",event="set_aside"}', values: 0x70 }
      - { series: 'bidproof_runs_total{capability="a",outcome="answered"}', values: 0+100x70 }
      - { series: 'bidproof_runs_total{capability="a",outcome="lost"}', values: 0+1x70 }
      - { series: 'bidproof_tasks_total{capability="a",status="accepted"}', values: 0+30x70 }
      - { series: 'bidproof_tasks_total{capability="a",status="disputed"}', values: 0+2x70 }
    interval: 1m
    promql_expr_test:
      - { expr: ALERTS, eval_time: 65m, exp_samples: [] }

  - name: every fault
    input_series:
      - { series: 'bidproof_active{service="auctioneer"}', values: 1x70 }
      - { series: 'bidproof_outbox_age_seconds{service="auctioneer"}', values: 99x70 }
      - { series: 'bidproof_events_total{service="ledger",event="set_aside"}', values: 0x59 1x10 }
      - { series: 'bidproof_runs_total{capability="a",outcome="lost"}', values: 0+1x70 }
      - { series: 'bidproof_tasks_total{capability="a",status="failed"}', values: 0+1x70 }
      - { series: 'bidproof_tokens_total{capability="a",report="large"}', values: _x59 9x10 }
    interval: 1m
    promql_expr_test:
      - expr: count(count by (alertname) (ALERTS{alertstate="firing"}))
        eval_time: 65m
        exp_samples: [{ labels: "{}", value: 6 }]

  - name: tasks that nobody takes
    input_series:
      - { series: 'bidproof_active{service="auctioneer"}', values: 1x70 }
      - { series: 'bidproof_backlog{service="auctioneer"}', values: 5x70 }
    interval: 1m
    promql_expr_test:
      - expr: count(ALERTS{alertname="BidproofNoProgress",alertstate="firing"})
        eval_time: 65m
        exp_samples: [{ labels: "{}", value: 1 }]
