"""A cloud that fails on cue. The caller names a bucket, and the cloud names a disk."""

import json
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, HTTPServer


class Refused(Exception):
    pass


class Cloud(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.buckets = set()
        self.disks = {}
        self.failing = set()  # operations that fail and do nothing
        self.timing_out = set()  # operations that do their work, and then fail
        self.calls = []
        self.refused = []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def call(self, operation, arguments):
        self.calls.append(operation)
        if operation in self.failing:
            self.refused.append(operation)
            raise Refused(HTTPStatus.SERVICE_UNAVAILABLE)
        result = getattr(self, operation)(**arguments)
        if operation in self.timing_out:
            raise Refused(HTTPStatus.GATEWAY_TIMEOUT)
        return result

    def ping(self):
        pass

    def create_bucket(self, name):
        if name in self.buckets:
            raise Refused(HTTPStatus.CONFLICT)
        self.buckets.add(name)

    def delete_bucket(self, name):
        if name not in self.buckets:
            raise Refused(HTTPStatus.NOT_FOUND)
        self.buckets.remove(name)

    def create_disk(self, size=0, tag="", idempotency_key=""):
        disk = f"disk-{idempotency_key or len(self.calls)}"
        return self.disks.setdefault(disk, {"id": disk, "size": size, "tag": tag})

    def attach_policy(self, disk, policy):
        self.disks[disk]["policy"] = policy

    def list_disks(self, tag):
        return [disk for disk in self.disks.values() if disk["tag"] == tag]

    def delete_disk(self, disk):
        if not self.disks.pop(disk, None):
            raise Refused(HTTPStatus.NOT_FOUND)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        arguments = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        try:
            status, result = HTTPStatus.OK, self.server.call(self.path[1:], arguments)
        except Refused as refusal:
            status, result = refusal.args[0], None
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(result).encode())

    def log_message(self, *_):
        pass
