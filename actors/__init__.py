"""The six actors, their messages and the nursery tree that holds them."""
