// What the drivers share: the order that assay gave, and the report that it reads.
'use strict';
const fs = require('node:fs');
const path = require('node:path');
const util = require('node:util');

// Taken now, because a test may replace any of them.
const { existsSync, readdirSync, writeFileSync } = fs;
const { stringify } = JSON;
const { uptime } = process;

const order = JSON.parse(fs.readFileSync(path.join(__dirname, 'order.json'), 'utf8'));
const updating = process.env.ASSAY_WRITE === '1';
const separator = ' > ';

// As `npm test` would.
process.env.PATH = [...order.bins, process.env.PATH].join(path.delimiter);

let surveys = 0;
const toggle = () => existsSync(path.join(__dirname, order.surveyMark));

// Begins a search for test files, and returns what ends it. Searches may overlap.
function survey() {
  if (surveys++ === 0) toggle();
  return () => {
    if (--surveys === 0) toggle();
  };
}

async function surveyed(search) {
  const end = survey();
  try {
    return await search();
  } finally {
    end();
  }
}

const plain = (text) => util.stripVTControlCharacters(String(text ?? ''));
const wanted = (name) => name.includes(order.name);
const write = (report) => writeFileSync(path.join(__dirname, 'report'), stringify(report));

function show(value) {
  if (typeof value === 'string') return value;
  return util.inspect(value, { depth: 8, sorted: true, compact: false, maxArrayLength: 1000 });
}

function failure(error, kind) {
  const found = { kind, message: plain(error?.message || show(error)), stack: plain(error?.stack) };
  const negated = /^not|^doesNot/.test(error?.operator) || error?.pass === true;
  if (!negated && error?.showDiff !== false && (error?.expected !== undefined || error?.actual !== undefined)) {
    found.expected = plain(show(error.expected));
    found.actual = plain(show(error.actual));
  }
  return found;
}

const focused = (stack) => ({ kind: 'focused', stack: plain(stack) });

// A snapshot that is left over, or whose update was thrown away, fails its file.
function snapshotFailures({ obsolete, changed }) {
  if (updating) return [];
  if (obsolete.length > 0) return [{ kind: 'snapshot', message: `obsolete snapshots: ${obsolete.join(', ')}` }];
  return changed > 0 ? [{ kind: 'snapshot', message: 'snapshots were written, and the writes were not kept' }] : [];
}

// Returns a function that gives what was printed since it was last called.
function overhear() {
  const limit = 1 << 20;
  let heard = '';
  for (const stream of [process.stdout, process.stderr]) {
    const original = stream.write;
    stream.write = function (chunk, ...rest) {
      if (heard.length < limit) heard += chunk;
      return original.call(this, chunk, ...rest);
    };
  }
  return () => {
    const text = heard;
    heard = '';
    return plain(text);
  };
}

function list(files, shared) {
  // A file that a pattern names outright was only looked at, yet its removal must be seen.
  for (const dir of new Set(files.map((file) => path.dirname(file)))) readdirSync(dir);
  write({ files: [...new Set(files)].sort(), shared });
}

// Writes a line for each of the order's files. read gives a file's tests and the failures
// of the file as a whole, or nothing if the file did not run.
function finish(read) {
  for (const file of order.files) note(file, read(file));
  save();
}

const lines = new Map(order.files?.map((file) => [file, {}]));
const save = () => writeFileSync(path.join(__dirname, 'report'), [...lines.values()].map((line) => stringify(line)).join('\n'));

function note(file, found) {
  if (found) Object.assign(lines.get(file), { ended: true, tests: found.tests.filter((test) => wanted(test.name)), failures: found.failures });
}

// The sandbox's private folders, which each file must find as the first did.
const scratch = [...new Set(['/tmp', '/var/tmp', '/dev/shm', process.env.TMPDIR, process.env.HOME])].filter((dir) => dir && existsSync(dir));
const leftovers = (own) => scratch.flatMap((dir) => readdirSync(dir).map((name) => path.join(dir, name))).filter((name) => !own.includes(name)).join();
let clean;

// Starts a file's turn, unless an earlier one has left something behind. own lists the runner's temporary folders.
function beginTurn(file, own = []) {
  const now = leftovers(own);
  if ((clean ??= now) !== now) return false;
  existsSync(path.join(__dirname, `${order.surveyMark}.turn`));
  Object.assign(lines.get(file), { started: true, began: uptime() });
  save();
  return true;
}

function endTurn(file, found, modules) {
  note(file, found);
  Object.assign(lines.get(file), { modules, duration: (uptime() - lines.get(file).began) * 1000 });
  save();
}

module.exports = { order, updating, separator, survey, surveyed, plain, wanted, failure, focused, snapshotFailures, overhear, list, finish, beginTurn, endTurn };
