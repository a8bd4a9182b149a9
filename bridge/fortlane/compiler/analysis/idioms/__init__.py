"""The rules that prove a variable safe although the dependence test finds iterations that meet in it."""
