"""From one design to its response, objective and limits."""
