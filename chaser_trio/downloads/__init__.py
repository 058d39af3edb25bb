"""Files of any size: their names, their unfinished parts, and the rules for resuming them."""
