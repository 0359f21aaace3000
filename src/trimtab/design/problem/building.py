"""CasADi marks the nodes of an expression while it builds a function, so two threads must never build at once."""

import threading

BUILDING = threading.RLock()
