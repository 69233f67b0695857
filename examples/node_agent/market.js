// A connection to the market: identity, requests that repeat until answered, and signatures.
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { connect, credsAuthenticator, headers, nkeys } from "@nats-io/transport-node";

export async function join(url, credsFile) {
  const creds = readFileSync(credsFile);
  const claims = /^eyJ[\w-]+\.([\w-]+)\./m.exec(creds)?.[1];
  const seed = /^SU[A-Z2-7]+$/m.exec(creds)?.[0];
  if (!claims || !seed) throw new Error(`${credsFile} is not a NATS .creds file`);
  const { name, iss: deployment } = JSON.parse(Buffer.from(claims, "base64url"));
  const key = nkeys.fromSeed(Buffer.from(seed));
  const nats = await connect({
    servers: url.split(","),
    authenticator: credsAuthenticator(creds),
    inboxPrefix: `_INBOX_${name}`,
    maxReconnectAttempts: -1,
  });

  // One request. Returns null if the market cannot answer now.
  async function ask(verb, message, timeout) {
    const body = JSON.stringify(message);
    const options = { timeout, headers: headers() };
    if (verb === "result" || verb === "verdict") {
      const signature = key.sign(Buffer.from(`bidproof/v1\n${body}`));
      options.headers.set("Bidproof-Signature", Buffer.from(signature).toString("base64"));
    }
    const subject = `bidproof.v1.from.${name}.${verb}`;
    const reply = await nats.request(subject, body, options).then((m) => m.json(), () => null);
    if (nats.isClosed()) throw new Error("the server has closed the connection");
    if (reply?.error?.code === "unavailable") return null;
    if (reply?.error) throw new Error(`${verb} was refused: ${reply.error.message}`);
    return reply;
  }

  async function say(verb, message) {
    for (;;) {
      const reply = await ask(verb, message, 5000);
      if (reply) return reply;
      await sleep(250);
    }
  }

  async function listen(listeners) {
    for await (const message of nats.subscribe(`bidproof.v1.to.${name}.*`)) {
      const listener = listeners[message.subject.split(".").at(-1)];
      listener?.(message.json()).catch((error) => console.error(error.message));
    }
  }

  return { name, deployment, ask, say, listen };
}
