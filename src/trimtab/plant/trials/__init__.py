"""Tests on the real plant: planning them, and measuring what a trial of the advice gained."""
