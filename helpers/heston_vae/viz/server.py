"""A Jupyter server extension that sends a kernel's replies to the browser without delay.

By default TCP holds small messages back until earlier ones are acknowledged (Nagle's algorithm). That
adds 40 ms to each move of a slider, and holds any widget to about 20 frames a second.
"""

from typing import Any

from jupyter_server.serverapp import ServerApp

_SETTING = "kernel_websocket_connection_class"


def _jupyter_server_extension_points() -> list[dict[str, str]]:
    return [{"module": __name__}]


def _load_jupyter_server_extension(server: ServerApp) -> None:
    usual: Any = server.web_app.settings[_SETTING]

    class PromptConnection(usual):
        def connect(self) -> Any:
            self.websocket_handler.set_nodelay(True)
            return super().connect()

    server.web_app.settings[_SETTING] = PromptConnection
