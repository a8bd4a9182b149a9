"""What is known of the integers in one iteration: their symbolic values, and the inequalities between those."""
