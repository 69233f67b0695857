// An agent that bids, executes, recomputes and reviews, as docs/reference/protocol.md describes.
import { createHash, randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { join } from "./market.js";
import * as skill from "./word_count.js";

const SLOTS = 4;
const REMEMBER_MS = 60_000;

const [url, credsFile] = process.argv.slice(2);
if (!credsFile) {
  console.error("usage: node agent.js NATS_URL CREDS_FILE");
  process.exit(2);
}
const market = await join(url, credsFile);
const offer = {
  process: randomUUID(),
  slots: SLOTS,
  capabilities: { [skill.capability]: { slots: SLOTS, price: 1, review_price: 1, ask: true } },
  awards: {},
  verifications: {},
};
const taken = new Set();
let scores = null;

function mayDo(award) {
  const { announcement, method } = award;
  const qualified = !scores || scores[skill.capability] >= announcement.min_score;
  return (
    ["auction", "task", "round"].every((field) => award[field] === announcement[field]) &&
    award.agent === market.name &&
    award.deployment === market.deployment &&
    announcement.capability === skill.capability &&
    (method ? ["recompute", "review"].includes(method) : qualified)
  );
}

async function outputFor({ announcement, method }, work) {
  const fetchPart = (part) => market.say("fetch", { work, part });
  const { input } = announcement.input_omitted ? await fetchPart("input") : announcement;
  if (method === "review") return skill.review(input, (await fetchPart("result")).output);
  return skill.run(input);
}

// The verb and the body that answer an award or a verification.
async function answer(award, work) {
  const [kind, stage] = award.method ? ["verdict", "verification"] : ["result", "execution"];
  const failure = (failure_class, message) => ["failure", { work, stage, failure_class, message }];
  if (!mayDo(award)) return failure("policy_rejection", "this agent may not do this work");
  const { deployment, task, round, agent, auction, needs, result_hash } = award;
  const { requester, input_hash } = award.announcement;
  const run = { deployment, requester, task, round, agent, auction, work, input_hash, needs };
  try {
    return [kind, { kind, ...run, result_hash, output: await outputFor(award, work) }];
  } catch (error) {
    return failure("execution_error", error.message);
  }
}

async function take(award, held) {
  const lineage = [award.auction, award.task, award.round, award.agent].join("|");
  const work = `work:${createHash("sha256").update(lineage).digest("hex").slice(0, 20)}`;
  if (award.process !== offer.process || taken.has(work)) return;
  taken.add(work);
  held[work] = "running";
  try {
    const [verb, body] = await answer(award, work);
    if (work in held) await market.say(verb, body);
  } finally {
    delete held[work];
    setTimeout(() => taken.delete(work), REMEMBER_MS);
  }
}

market.listen({
  async announcement(announced) {
    await market.say("bid", { auction: announced.auction, price: await skill.bid(announced) });
  },
  award: (award) => take(award, offer.awards),
  verification: (request) => take(request, offer.verifications),
  async cancel({ work }) {
    for (const id of work) {
      delete offer.awards[id];
      delete offer.verifications[id];
    }
  },
});

// A refused offer ends the program: a newer process has these credentials.
for (let heartbeatMs = 250; ; ) {
  const began = performance.now();
  const welcome = await market.ask("offer", offer, heartbeatMs);
  if (welcome) {
    if (!scores) console.log(`${market.name} is online`);
    scores = welcome.principal.capabilities;
    heartbeatMs = welcome.heartbeat_seconds * 1000;
  }
  await sleep(Math.max(0, began + heartbeatMs - performance.now()));
}
