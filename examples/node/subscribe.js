import { decode } from "@msgpack/msgpack";
import { Subscriber } from "zeromq";

const socket = new Subscriber();
socket.connect(process.argv[2] ?? `ipc://${process.env.XDG_RUNTIME_DIR}/ggmm-stream/pub.sock`);
socket.subscribe("decision/");

for await (const [, body] of socket) {
  const decision = decode(body);
  const fresh = Math.abs(Date.now() / 1000 - decision.time) <= 4;
  if (fresh && decision.status === "identified") console.log(decision.source, decision.speaker);
}
