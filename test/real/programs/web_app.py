"""Serves on loopback, with a thread for each request, to clients in a child that is not profiled."""
import logging
import os
import subprocess
import sys
import threading

import flask
import werkzeug.serving

CLIENTS = """
import concurrent.futures, http.client, sys
def ask(number):
    connection = http.client.HTTPConnection("127.0.0.1", int(sys.argv[1]), timeout=60)
    connection.request("GET", f"/item/{number}")
    return len(connection.getresponse().read())
print(sum(concurrent.futures.ThreadPoolExecutor(8).map(ask, range(1000))))
"""
app, STOCK = flask.Flask(__name__), [str(number) for number in range(40000)]


def planted(number):
    return STOCK.count(str(number))  # slow


@app.route("/item/<int:number>")
def item(number):
    return flask.render_template_string("{{ number }} is there {{ count }} times", number=number,
                                        count=planted(number))


logging.getLogger("werkzeug").disabled = True
server = werkzeug.serving.make_server("127.0.0.1", 0, app, threaded=True)
threading.Thread(target=server.serve_forever).start()
subprocess.run([sys.executable, "-c", CLIENTS, str(server.server_port)], env=os.environ | {"LD_PRELOAD": ""})
server.shutdown()
