import { once } from "node:events";
import net from "node:net";

/** A port that leads to the console, and stays the same when the server restarts on another. */
export async function openDoorway(server) {
  const doorway = net.createServer({ noDelay: true }, (near) => {
    const far = net.connect({ port: server.port("admin"), host: "127.0.0.1", noDelay: true });
    near.pipe(far).pipe(near);
    near.on("error", () => far.destroy()).on("close", () => far.destroy());
    far.on("error", () => near.destroy());
  });
  await once(doorway.listen(0, "127.0.0.1").unref(), "listening");
  return `http://127.0.0.1:${doorway.address().port}`;
}
