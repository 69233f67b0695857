"""The verifier: the draw of verifiers, their leases, verdicts, consensus and reputation."""
