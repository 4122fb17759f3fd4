"""A server on loopback that searches repositories as GitHub's REST documentation says."""

import http.server
import json
import threading
import time
from datetime import UTC, datetime
from urllib.parse import parse_qs, urlsplit

CLOCK_SKEW = -86400  # a client must not compare the reset time with its own clock


def repository(number, stars, created=None, licence="MIT"):
    moment = datetime.fromtimestamp(created or 1_500_000_000 + number * 86_413, UTC)
    return {
        "id": number,
        "full_name": f"owner/repo{number}",
        "stargazers_count": stars,
        "created_at": moment.strftime("%Y-%m-%dT%H:%M:%SZ"),
        "license": licence and {"key": licence.lower(), "spdx_id": licence},
    }


def matching(repositories, query):
    for name, _, bounds in (word.partition(":") for word in query.split()):
        if name in ("stars", "created"):
            field, read = ("stargazers_count", int) if name == "stars" else ("created_at", str)
            low, high = (bounds[2:], "*") if bounds.startswith(">=") else bounds.split("..")
            repositories = [r for r in repositories if low == "*" or r[field] >= read(low)]
            repositories = [r for r in repositories if high == "*" or r[field] <= read(high)]
    return repositories


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        request = {name: values[0] for name, values in parse_qs(url.query).items()}
        self.server.requests.append(request | {"time": time.time(), "token": self.headers["Authorization"]})
        if url.path == "/api/v3/search/repositories" and self.headers["User-Agent"]:
            status, headers, body = self.server.answer(request)
        else:
            status, headers, body = 404, {}, {"message": "Not Found"}
        data = json.dumps(body).encode()
        self.send_response(status)
        for name, value in ({"Content-Length": len(data)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def date_time_string(self, timestamp=None):
        return super().date_time_string(time.time() + CLOCK_SKEW)

    def log_message(self, *arguments):
        pass


class GitHub(http.server.ThreadingHTTPServer):
    """`answer` gives a request's status, headers and body. A test may replace it, and call `search` from there."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/api/v3"
        self.repositories, self.requests, self.answer = [], [], self.search
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def search(self, request, tie=lambda repository: repository["id"]):
        size, page = min(int(request.get("per_page", 30)), 100), int(request.get("page", 1))
        if (page - 1) * size >= 1000:
            return 422, {}, {"message": "Only the first 1000 search results are available"}
        found = sorted(matching(self.repositories, request["q"]), key=tie)
        if request.get("sort") == "stars":
            found.sort(key=lambda repository: repository["stargazers_count"], reverse=request.get("order") != "asc")
        items = found[(page - 1) * size : page * size]
        return 200, {}, {"total_count": len(found), "incomplete_results": False, "items": items}
