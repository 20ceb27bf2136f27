"""Commands and terminal output. No logic lives here, and nothing imports it."""
