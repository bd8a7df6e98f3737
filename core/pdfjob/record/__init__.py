"""What a tenant's store holds. `layout` has the keys, and each other module one kind of object."""
