"""What is told after a pass, and how it reaches the people who watch."""
