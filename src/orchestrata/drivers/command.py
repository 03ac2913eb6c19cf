"""Any executable: the prompt goes in, its output is its answer, and exit 0 claims to be done."""

from orchestrata.config import instructions
from orchestrata.config.launch import Launch, Turn
from orchestrata.domain.events import Progress
from orchestrata.drivers.base import Listener, Pipe, Reply

MAX_ANSWER_BYTES = 64 * 1024


class CommandDriver:
    name = "command"

    def launch(self, turn: Turn) -> Launch:
        return Launch(turn.agent.command)

    async def converse(self, turn: Turn, pipe: Pipe, listener: Listener) -> Reply:
        if text := instructions.render({}, instructions.shared_files(turn)):
            pipe.write(text + b"\n")
        pipe.write(turn.prompt.encode())
        pipe.close_input()
        answer = bytearray()
        while (line := await pipe.read_line()) is not None:
            answer += line + b"\n"
            del answer[:-MAX_ANSWER_BYTES]
            if line.strip():
                await listener.emit(Progress(line.decode(errors="replace").rstrip()))
        status = await pipe.wait()
        return Reply(
            summary=answer.decode(errors="replace").strip(),
            failure=f"The agent's command exited with status {status}." if status else None,
        )
