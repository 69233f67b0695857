# Alert rules for Prometheus. docs/guides/monitoring.md says how to load them.
groups:
  - name: bidproof
    rules:
      - alert: BidproofServiceDown
        expr: |
          absent(bidproof_active{service="ledger"} == 1)
          or absent(bidproof_active{service="auctioneer"} == 1)
          or absent(bidproof_active{service="verifier"} == 1)
          or absent(bidproof_active{service="decisions"} == 1)
        for: 1m
        labels: { severity: page }
        annotations:
          summary: A service has no active replica
          description: Run `bidproof doctor`, which names the service and the cause.

      - alert: BidproofMessagesWaiting
        expr: max by (service) (bidproof_outbox_age_seconds * bidproof_active) > 30
        for: 2m
        labels: { severity: page }
        annotations:
          summary: Another service does not take the messages of the {{ $labels.service }}
          description: Nothing is lost. Run `bidproof doctor`.

      - alert: BidproofMessageSetAside
        expr: sum by (service) (increase(bidproof_events_total{event="set_aside"}[15m])) > 0
        labels: { severity: page }
        annotations:
          summary: The {{ $labels.service }} has failed on a message
          description: Its task cannot go on. `bidproof set-aside` lists it.

      - alert: BidproofNoProgress
        expr: |
          sum(bidproof_backlog{service="auctioneer"} * bidproof_active) > 0
          unless sum(increase(bidproof_runs_total[30m])) > 0
        for: 30m
        labels: { severity: ticket }
        annotations:
          summary: Tasks are waiting, and no run has ended for half an hour
          description: "`bidproof status` says why they wait. Runs that take longer set this off too."

      - alert: BidproofRunsLost
        expr: |
          sum by (capability) (increase(bidproof_runs_total{outcome="lost"}[15m])) >= 5
          and sum by (capability) (increase(bidproof_runs_total{outcome="lost"}[15m]))
            > 0.1 * sum by (capability) (increase(bidproof_runs_total[15m]))
        labels: { severity: ticket }
        annotations:
          summary: Over a tenth of the runs of {{ $labels.capability }} are lost
          description: Its agents crash, hang or lose their connection. See `bidproof agents`.

      - alert: BidproofTasksNotAccepted
        expr: |
          sum by (capability) (increase(bidproof_tasks_total{status=~"failed|disputed"}[30m])) >= 10
          and sum by (capability) (increase(bidproof_tasks_total{status=~"failed|disputed"}[30m]))
            > 0.25 * sum by (capability) (increase(bidproof_tasks_total[30m]))
        labels: { severity: ticket }
        annotations:
          summary: Over a quarter of the tasks of {{ $labels.capability }} fail or are disputed
          description: "`bidproof tasks --status failed` shows the reasons."

      - alert: BidproofLargeReports
        expr: |
          sum by (capability) (
            increase(bidproof_tokens_total{report="large"}[1h]) > 0
            or increase(bidproof_spend_billionths_total{report="large"}[1h]) > 0
            # `increase` does not see the report with which a series begins.
            or (bidproof_tokens_total{report="large"} unless bidproof_tokens_total offset 1h)
            or (
              bidproof_spend_billionths_total{report="large"}
              unless bidproof_spend_billionths_total offset 1h
            )
          )
        labels: { severity: ticket }
        annotations:
          summary: An agent reports very costly runs of {{ $labels.capability }}
          description: Either they cost that much, or the agent lies. The batch's bill names it.
