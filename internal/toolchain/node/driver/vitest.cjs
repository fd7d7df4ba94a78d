// Runs vitest in this process, on some test files or to list them all.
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
  surveyGlobs(vitest, (file) => order.files.includes(file));
  for (const { config } of [vitest, ...vitest.projects]) {
    config.allowOnly = false;
    config.includeTaskLocation = true;
    if (order.name) config.testNamePattern ??= namePattern(order.name);
    if (report.updating || config.snapshotOptions.updateSnapshot !== 'all') config.snapshotOptions.updateSnapshot = report.updating ? 'all' : 'none';
  }
}

// Runs each file by itself, and makes Vite read the modules anew for the next.
function takeTurns(vitest, printed) {
  const run = vitest.runFiles.bind(vitest);
  const graphs = vitest.projects.flatMap((project) => Object.values(project.vite?.environments ?? {}).map((environment) => environment.moduleGraph));
  const shares = ({ config }) => config.globalSetup?.length > 0 || config.isolate === false;
  const apart = parseInt(vitest.version, 10) >= 4 && ![vitest, ...vitest.projects].some(shares);
  const own = [vitest._tmpDir, ...vitest.projects.map((project) => project.tmpDir)];
  vitest.runFiles = async (specifications, ...rest) => {
    let result;
    for (const file of apart ? order.files : order.files.slice(0, 1)) {
      if (!report.beginTurn(file, own)) break;
      result = await run(specifications.filter((specification) => specification.moduleId === file), ...rest);
      const modules = graphs.flatMap((graph) => [...graph.idToModuleMap.values()]).filter((node) => node.transformResult);
      report.endTurn(file, read(vitest, printed, file), modules.map((node) => node.file));
      for (const graph of graphs) graph.invalidateAll();
    }
    return result;
  };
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

function read(vitest, printed, name) {
  const tests = [];
  const failures = [];
  const visit = (task, titles) => {
    const errors = task.result?.state === 'fail' ? (task.result.errors ?? []) : [];
    if (errors.some((error) => error.message?.includes('Unexpected .only modifier'))) {
      failures.push(report.focused(`    at ${name}:${task.location?.line ?? 1}:0`));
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
  const files = vitest.state.getFiles().filter((file) => file.filepath === name);
  for (const file of files.sort((a, b) => String(a.projectName).localeCompare(b.projectName))) visit(file, []);
  failures.push(...vitest.state.getUnhandledErrors().map((error) => failureOf(error, 'fault')));
  const { uncheckedKeysByFile, added, updated } = vitest.snapshot.summary;
  if (failures.length === 0 && !tests.some((test) => test.failure)) {
    const obsolete = uncheckedKeysByFile.filter((file) => order.files.length === 1 || file.filePath === name).flatMap((file) => file.keys);
    failures.push(...report.snapshotFailures({ obsolete, changed: added + updated }));
  }
  return files.length > 0 ? { tests, failures } : undefined;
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
  if (!order.files) {
    Object.assign(process.env, { TEST: 'true', VITEST: 'true', NODE_ENV: process.env.NODE_ENV ?? 'test' });
    const vitest = await api.createVitest('test', options);
    surveyGlobs(vitest, () => true);
    const specifications = await (vitest.globTestSpecifications ?? vitest.globTestFiles).call(vitest, filter);
    report.list(specifications.map((specification) => specification.moduleId ?? specification[1]));
    return vitest.close();
  }
  const printed = new Map();
  const reporter = {
    onInit(vitest) {
      prepare(vitest);
      if (order.turns) takeTurns(vitest, printed);
    },
    onUserConsoleLog({ taskId, content }) {
      printed.set(taskId, (printed.get(taskId) ?? '') + content);
    },
  };
  // The default reporter maps stacks to the sources, and explains a crash.
  const vitest = await api.startVitest('test', order.files, { ...options, reporters: [reporter, 'default'] });
  if (!order.turns) report.finish((file) => read(vitest, printed, file));
}

main().then(
  () => process.exit(),
  (error) => {
    console.error(error);
    process.exit(1);
  },
);
