"""Results for people and programs: tables, plots and pages. Everything is drawn from state alone."""
