// Prints the events that the stream holds, each log's in order, using only
// docs/nats-contract.md. Gaps go to standard error, and make the exit code 1.
//
//   npm install
//   node events.js nats://127.0.0.1:4222 [APP [EVENT]]
import { once } from "node:events";
import { jetstream, jetstreamManager } from "@nats-io/jetstream";
import { connect } from "@nats-io/transport-node";

const [servers, app, event] = process.argv.slice(2);

// token makes a name one token of a subject. No name gives the wildcard.
function token(name) {
  if (name === undefined) return "*";
  if (name === "") return "_";
  if (name === "_") return "%5F";
  return encodeURIComponent(name).replace(/[.!~*'()]/g, (c) => "%" + c.charCodeAt(0).toString(16).toUpperCase());
}

const logs = new Map();

function logOf(app, attempt) {
  const name = `${app}/${attempt}`;
  if (!logs.has(name)) logs.set(name, { name, next: 1, whole: new Map(), pieces: new Map() });
  return logs.get(name);
}

async function receive(message) {
  const log = logOf(...message.subject.split(".").slice(-3, -1));
  const [inLog, inType] = (message.headers?.get("Spark-Seq") ?? "").split(" ").map(Number);
  // With a filter on the event, it is the numbers among that type that are consecutive.
  const number = event === undefined ? inLog : inType;
  if (!(number >= log.next)) return; // a repeat, or no line of a log
  if (message.headers.has("Spark-Lost")) reportGap(`${log.name} lacked events before ${number}`);

  const [part, count] = (message.headers.get("Spark-Part") || "1/1").split("/").map(Number);
  const key = `${number}/${count}`;
  const parts = (log.pieces.get(key) ?? new Map()).set(part, message.data);
  log.pieces.set(key, parts);
  if (parts.size < count) return;
  log.pieces.delete(key);
  log.whole.set(number, Buffer.concat(Array.from({ length: count }, (_, i) => parts.get(i + 1))));
  await printReady(log);
}

async function printReady(log) {
  for (; log.whole.has(log.next); log.whole.delete(log.next++)) {
    process.stdout.write(log.whole.get(log.next));
    if (!process.stdout.write("\n")) await once(process.stdout, "drain");
  }
}

function reportGap(text) {
  console.error(text);
  process.exitCode = 1;
}

// readAll hands over what a stream holds under a subject.
async function readAll(stream, subject, handle) {
  const consumer = await jetstream(connection).consumers.get(stream, { filter_subjects: subject });
  // Messages can expire before they come, so an empty fetch is followed by a new count.
  while ((await consumer.info()).num_pending > 0) {
    for await (const message of await consumer.fetch({ max_messages: 32, expires: 1000 })) {
      await handle(message);
      if (message.info.pending === 0) return;
    }
  }
}

const connection = await connect({ servers });
const { streams } = await jetstreamManager(connection);
const before = (await streams.info("SPARK_EVENTS")).state;
await readAll("SPARK_EVENTS", `spark.events.${token(app)}.*.${token(event)}`, receive);

// Whatever still waits is behind a line that the stream lacks.
for (const log of logs.values()) {
  for (const number of [...log.whole.keys()].sort((a, b) => a - b)) {
    if (number > log.next) reportGap(`${log.name} lacks ${log.next} to ${number - 1}`);
    log.next = Math.max(log.next, number);
    await printReady(log);
  }
}

// Lines that left the stream while it was read may have had none after them. The ledger knows of those.
const after = await streams.info("SPARK_EVENTS");
if (after.state.last_seq - after.state.messages > before.last_seq - before.messages) {
  await readAll("SPARK_EVENTS_SENT", `sparklog.sent.SPARK_EVENTS.${token(app)}.*`, (message) => {
    const entry = message.json();
    const sent = event === undefined ? { count: entry.lines, sequence: entry.sequence } : entry.events?.[token(event)];
    if (!sent || new Date(entry.stored) < new Date(after.created)) return;
    if (sent.sequence < before.first_seq || sent.sequence > before.last_seq) return;
    const log = logOf(...message.subject.split(".").slice(-2));
    if (log.next <= sent.count) reportGap(`${log.name} lacks ${log.next} to ${sent.count}`);
  });
}
await connection.close();
