"""Classification: every variable that a loop touches gets a role, or the loop is refused."""
