"""An asyncio server and its clients on loopback."""
import asyncio
import json


def planted(message):
    return sum(hash(word) % 2 >= 0 for word in message["words"] * 20)  # slow


async def serve(reader, writer):
    while line := await reader.readline():
        writer.write(b"%d\n" % planted(json.loads(line)))
        await writer.drain()
    writer.close()


async def client(port):
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    total = 0
    for _ in range(200):
        writer.write(json.dumps({"words": ["word"] * 100}).encode() + b"\n")
        total += int(await reader.readline())
    writer.close()
    await writer.wait_closed()
    return total


async def main():
    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        port = server.sockets[0].getsockname()[1]
        print(sum(await asyncio.gather(*(client(port) for _ in range(20)))))
        await asyncio.sleep(0.1)


asyncio.run(main())
