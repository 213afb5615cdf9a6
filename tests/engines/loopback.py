"""Web servers on loopback, with a certificate authority of their own."""

import contextlib
import json
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def certify(folder):
    """Write ca.pem, cert.pem and key.pem, as Docker names them. One certificate is both."""
    folder.mkdir(parents=True, exist_ok=True)
    argv = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=t"
    argv += " -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
    subprocess.run(argv.split(), cwd=folder, check=True, capture_output=True)
    (folder / "ca.pem").write_bytes((folder / "cert.pem").read_bytes())
    return folder


@contextlib.contextmanager
def serve(answer, certificates=None, mutual=False):
    """Yield HOST:PORT. `answer` takes a request, and returns a status and what goes as JSON."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, reply = answer(self)
            self.send_response(status)
            self.send_header("Content-Length", str(len(body := json.dumps(reply).encode())))
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_DELETE = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if certificates:
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(certificates / "cert.pem", certificates / "key.pem")
            tls.load_verify_locations(certificates / "ca.pem")
            tls.verify_mode = ssl.CERT_REQUIRED if mutual else ssl.CERT_NONE
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
