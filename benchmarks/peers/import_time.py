"""Times the import of the module named on the command line, and prints a JSON line.

It imports only what Python starts with, since anything more would do some of the work beforehand.
"""

import sys
import time

start = time.perf_counter()
__import__(sys.argv[1])
print(f'{{"ms": {1e3 * (time.perf_counter() - start)}}}')
