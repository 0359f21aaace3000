"""The result that every command returns, and the page and charts that its report is made of."""
