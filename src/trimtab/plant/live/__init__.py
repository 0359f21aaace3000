"""The advisor in the control room: live rows in, advice and responses out, and a record of it all."""
