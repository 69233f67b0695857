"""Names what a handler's answers rest on, so that an edit is noticed and nothing else is.

A build starts as a hash of what is known at load: the handler's `Source`. Once the handler is seen
to depend on more, it gains a random suffix, which names a stored manifest of those dependencies.
The suffix is random so that a lost store can never make an edited agent look unchanged.

Where it cannot tell whether something matters, it counts: a wasted run is better than a stale one.
"""
