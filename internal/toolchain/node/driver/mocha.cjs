// Mocha loads this through --require. It then runs some test files, or lists them all.
'use strict';
const fs = require('node:fs');
const path = require('node:path');
const report = require('./report.cjs');

const { order } = report;
const loaded = require(order.tool);
const Mocha = loaded.Mocha ?? loaded.default ?? loaded;

// Mocha runs all files in one process, so these serve the tests of the others.
function servesOthers(file) {
  const text = fs.readFileSync(file, 'utf8');
  return /^\uFEFF?(before|after|beforeEach|afterEach|setup|teardown|suiteSetup|suiteTeardown)\s*\(/m.test(text) || !/\b(describe|context|suite|it|test|specify)\s*[.(]/.test(text);
}

const lines = new WeakMap();
const { addTest } = Mocha.Suite.prototype;
Mocha.Suite.prototype.addTest = function (test) {
  const stack = new Error().stack.replace(/file:\/\/\S+/g, decodeURI);
  lines.set(test, parseInt(stack.split(`${test.file}:`)[1], 10) || 0);
  return addTest.call(this, test);
};

const nameOf = (test) => test.titlePath().join(report.separator);

// A helper may have added the test to a suite of another file.
function fileOf(node) {
  while (node.parent && !node.parent.root) node = node.parent;
  return order.files.includes(node.file) ? node.file : order.files[0];
}

function prune(suite) {
  const own = (node) => !suite.root || !node.file || order.files.includes(node.file);
  suite.tests = suite.tests.filter((test) => own(test) && report.wanted(nameOf(test)));
  suite.suites = suite.suites.filter(own);
  suite.suites.forEach(prune);
}

function Reporter(runner) {
  const tests = new Map();
  const failures = [];
  const heard = report.overhear();
  const note = (test, status, failure) => {
    const first = test.retriedTest() ?? test;
    if (tests.get(first)?.failure) return;
    tests.set(first, { file: fileOf(test), name: nameOf(test), status, line: lines.get(first), duration: test.duration, output: heard(), failure });
  };
  runner.on('start', () => prune(runner.suite));
  runner.on('test', heard);
  runner.on('pass', (test) => note(test, 'passed'));
  runner.on('pending', (test) => note(test, 'skipped'));
  runner.on('fail', (runnable, error) => {
    const failure = report.failure(error, error?.code === 'ERR_MOCHA_TIMEOUT' ? 'timeout' : undefined);
    if (runnable.type === 'test') note(runnable, 'failed', failure);
    else failures.push({ ...failure, kind: 'fault', message: `${runnable.title}: ${failure.message}` });
  });
  // A test that has passed can still fail, until the process ends.
  runner.on('end', () => process.on('exit', () => report.finish((file) => ({ tests: [...tests.values()].filter((test) => test.file === file), failures }))));
}

// Mocha searches for files between choosing its reporter and loading them.
let endSurvey;
const { reporter, loadFilesAsync } = Mocha.prototype;
Mocha.prototype.reporter = function () {
  reporter.call(this, Reporter);
  endSurvey = report.survey();
  return this;
};

Mocha.prototype.loadFilesAsync = async function (...args) {
  // A test may make a Mocha of its own.
  Object.assign(Mocha.prototype, { reporter, loadFilesAsync });
  endSurvey();
  if (!order.files) {
    const first = (this.options.file ?? []).map((file) => path.resolve(file));
    report.list(this.files, this.files.filter((file) => first.includes(file) || servesOthers(file)));
    process.exit(0);
  }
  this.files = [...new Set([...this.files, ...order.files])].filter((file) => order.files.includes(file) || order.shared?.includes(file));
  Object.assign(this.options, { forbidOnly: true, failZero: false, fullTrace: true });
  try {
    return await loadFilesAsync.apply(this, args);
  } catch (error) {
    const failure = error?.code === 'ERR_MOCHA_FORBIDDEN_EXCLUSIVITY' ? report.focused(error.stack) : report.failure(error, 'fault');
    report.finish(() => ({ tests: [], failures: [failure] }));
    throw error;
  }
};
