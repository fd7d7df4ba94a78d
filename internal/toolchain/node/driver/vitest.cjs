// Runs vitest in this process, on one test file or to list them all.
'use strict';
const { createRequire } = require('node:module');
const path = require('node:path');
const { pathToFileURL } = require('node:url');
const report = require('./report.cjs');

const { order } = report;

// Makes a survey of each search for test files, and keeps only those that are wanted.
function surveyGlobs(vitest, keep) {
  for (const project of vitest.projects) {
    const glob = project.globFiles?.bind(project);
    if (glob) project.globFiles = async (...args) => (await report.surveyed(() => glob(...args))).filter(keep);
  }
}

// Vitest's versions join a test's titles in different ways, and a name may end within a separator.
function namePattern(name) {
  const parts = name.replace(/^[ >]+|[ >]+$/g, '').split(report.separator);
  return new RegExp(parts.map((part) => part.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')).join('(?: >)? '));
}

function prepare(vitest) {
  surveyGlobs(vitest, (file) => file === order.file);
  for (const { config } of [vitest, ...vitest.projects]) {
    config.allowOnly = false;
    config.includeTaskLocation = true;
    if (order.name) config.testNamePattern ??= namePattern(order.name);
    if (report.updating || config.snapshotOptions.updateSnapshot !== 'all') config.snapshotOptions.updateSnapshot = report.updating ? 'all' : 'none';
  }
}

function failureOf(error, kind) {
  const found = report.failure(error, kind);
  // Vitest words a missing value as text.
  if (found.expected === 'undefined' && found.actual === 'undefined') found.expected = found.actual = undefined;
  if (error.stacks?.length > 0) {
    found.stack = [found.message, ...error.stacks.map((at) => `    at ${at.method || '<anonymous>'} (${at.file}:${at.line}:${at.column})`)].join('\n');
  }
  if (error.loc?.line && error.id) found.stack = `${found.message}\n    at ${error.id}:${error.loc.line}:0`;
  if (found.message.startsWith('Obsolete snapshots')) found.kind = 'snapshot';
  return found;
}

function read(vitest, printed) {
  const tests = [];
  const failures = [];
  const visit = (task, titles) => {
    const errors = task.result?.state === 'fail' ? (task.result.errors ?? []) : [];
    if (errors.some((error) => error.message?.includes('Unexpected .only modifier'))) {
      failures.push(report.focused(`    at ${order.file}:${task.location?.line ?? 1}:0`));
    } else if (task.tasks) {
      failures.push(...errors.map((error) => failureOf(error, 'fault')));
      for (const child of task.tasks) visit(child, [...titles, child.name]);
    } else {
      const skipped = ['skip', 'todo'].includes(task.result?.state ?? task.mode);
      const status = task.result?.state === 'pass' ? 'passed' : skipped ? 'skipped' : 'failed';
      tests.push({
        name: titles.join(report.separator),
        status,
        line: task.location?.line,
        duration: task.result?.duration,
        reason: task.mode === 'todo' ? 'todo' : task.result?.note,
        output: report.plain(printed.get(task.id)),
        failure: status === 'failed' ? failureOf(errors[0] ?? { message: 'it did not finish' }) : undefined,
      });
    }
  };
  const files = vitest.state.getFiles().filter((file) => file.filepath === order.file);
  for (const file of files.sort((a, b) => String(a.projectName).localeCompare(b.projectName))) visit(file, []);
  failures.push(...vitest.state.getUnhandledErrors().map((error) => failureOf(error, 'fault')));
  const { uncheckedKeysByFile, added, updated } = vitest.snapshot.summary;
  if (failures.length === 0 && !tests.some((test) => test.failure)) {
    failures.push(...report.snapshotFailures({ obsolete: uncheckedKeysByFile.flatMap((file) => file.keys), changed: added + updated }));
  }
  if (files.length > 0) report.finish(tests, failures);
}

async function main() {
  const api = await import(pathToFileURL(createRequire(path.join(order.tool, 'package.json')).resolve('vitest/node')));
  const { filter, options: given } = api.parseCLI(['vitest', 'run', ...process.argv.slice(2)]);
  const { reporter: _, ...rest } = given;
  const options = {
    ...rest,
    run: true,
    watch: false,
    cache: false,
    coverage: { enabled: false },
    experimental: { ...given.experimental, fsModuleCache: false },
  };
  if (!order.file) {
    Object.assign(process.env, { TEST: 'true', VITEST: 'true', NODE_ENV: process.env.NODE_ENV ?? 'test' });
    const vitest = await api.createVitest('test', options);
    surveyGlobs(vitest, () => true);
    const specifications = await (vitest.globTestSpecifications ?? vitest.globTestFiles).call(vitest, filter);
    report.list(specifications.map((specification) => specification.moduleId ?? specification[1]));
    return vitest.close();
  }
  const printed = new Map();
  const reporter = {
    onInit: prepare,
    onUserConsoleLog({ taskId, content }) {
      printed.set(taskId, (printed.get(taskId) ?? '') + content);
    },
  };
  // The default reporter maps stacks to the sources, and explains a crash.
  read(await api.startVitest('test', [order.file], { ...options, reporters: [reporter, 'default'] }), printed);
}

main().then(
  () => process.exit(),
  (error) => {
    console.error(error);
    process.exit(1);
  },
);
