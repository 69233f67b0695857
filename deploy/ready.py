"""A container's health check: exits with 0 if the service or agent beside it is ready."""

import os
import sys
from http.client import HTTPConnection

service = HTTPConnection(os.environ["BIDPROOF_HEALTH_ADDRESS"].replace("0.0.0.0", "127.0.0.1"))
try:
    service.request("GET", "/readyz")
    answer = service.getresponse()
except OSError as error:
    sys.exit(f"no answer: {error}")
print(answer.read().decode())
sys.exit(answer.status != 200)
