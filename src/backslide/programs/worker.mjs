// The Node worker: runs each job that comes on standard input. See workers.py.
import * as modules from 'node:module';
import { resolve } from 'node:path';
import { createInterface } from 'node:readline';
import { pathToFileURL } from 'node:url';

const write = process.stdout.write.bind(process.stdout);
process.stdout.write = process.stderr.write.bind(process.stderr);
const known = new Map();

function once(key, make) {
  if (!known.has(key)) known.set(key, make());
  return known.get(key);
}

async function exported({ path, name }) {
  if (/\.[cm]?ts$/.test(path)) {
    once('hooks', () => modules.register('./typescript.mjs', import.meta.url, { data: process.argv[2] }));
  }
  const module = await import(pathToFileURL(resolve(path)));
  // CommonJS exports, and ES modules compiled to them, arrive under `default`.
  const main = module.default?.default ?? module.default;
  const named = (holder) => name.split('.').reduce((inner, key) => inner?.[key], holder);
  const found = name ? (named(module) ?? named(module.default)) : main;
  if (found === undefined) throw new Error(`it exports no ${name || 'default'}`);
  return found;
}

async function provider(job) {
  const found = await exported(job);
  const made = found.prototype?.callApi || /^class\b/.test(found) ? new found(job.madeWith) : found;
  return made.callApi ? made.callApi.bind(made) : made;
}

function fromFile(job) {
  const key = JSON.stringify([job.path, job.name, job.madeWith]);
  return once(key, () => (job.madeWith ? provider(job) : exported(job)));
}

function fromSource(job) {
  const names = Object.keys(job.arguments);
  return once(JSON.stringify([names, job.source]), () => new Function(...names, job.source));
}

async function answer(job) {
  let loaded = !job.path;
  try {
    const found = job.path ? await fromFile(job) : fromSource(job);
    loaded = true;
    const value = typeof found === 'function' ? await found(...Object.values(job.arguments)) : found;
    return JSON.stringify({ value });
  } catch (thrown) {
    return JSON.stringify({ error: String(thrown), loaded });
  }
}

process.on('unhandledRejection', () => {});
createInterface({ input: process.stdin })
  .on('line', async (line) => {
    const job = JSON.parse(line);
    write(`\n\0answer ${job.id} ${await answer(job)}\n`);
  })
  .on('close', () => process.exit());
