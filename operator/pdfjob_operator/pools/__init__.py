"""The pool controller: it sizes each pool's Deployment, and expires the leases of silent workers."""
