"""Models of how a plant responds to its setpoints and disturbances: their data, their form, fitting and validation."""
