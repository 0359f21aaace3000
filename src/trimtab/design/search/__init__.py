"""The searches, and the evaluator that they all call."""
