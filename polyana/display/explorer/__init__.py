"""The widget behind `explore`: a list of steps, and what the schedule that they make would do."""
