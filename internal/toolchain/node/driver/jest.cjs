// Runs jest's own command line in this process, on some test files or to list them all.
'use strict';
const { createRequire } = require('node:module');
const path = require('node:path');
const vm = require('node:vm');
const report = require('./report.cjs');

const { order } = report;

// Follows a chain of dependencies, since pnpm lets a package see only its own.
const locate = (...chain) => chain.reduce((from, name) => createRequire(from).resolve(name), path.join(order.tool, 'package.json'));
const core = ['jest-cli', '@jest/core'];

// The haste map says where manual mocks and named packages are, and making it takes
// a look at every file. Only the listing makes it. A test file is given it, in its key.
function shareHasteMaps(maps) {
  const HasteMap = require(locate(...core, 'jest-runtime', 'jest-haste-map')).default;
  const create = HasteMap.create.bind(HasteMap);
  const byName = (a, b) => (a[0] < b[0] ? -1 : 1);
  HasteMap.create = async (options) => {
    if (options.hasteMapModulePath) return create(options);
    const key = [options.rootDir, options.roots, options.extensions, options.platforms, options.ignorePattern, options.hasteImplModulePath].join('|');
    const given = maps[key];
    const haste = await create({
      ...options,
      roots: given ? [] : options.roots,
      computeDependencies: false,
      forceNodeFilesystemAPI: true,
      useWatchman: false,
      maxWorkers: 1,
    });
    const build = haste.build.bind(haste);
    haste.build = async () => {
      if (given) return { ...(await build()), moduleMap: HasteMap.getModuleMapFromJSON(given) };
      if (order.files) return build();
      const built = await report.surveyed(build);
      const map = built.moduleMap.toJSON();
      maps[key] = { ...map, duplicates: map.duplicates.sort(byName), map: map.map.sort(byName), mocks: map.mocks.sort(byName) };
      return built;
    };
    return haste;
  };
}

const results = new Map();
// These are of the file that is running.
const failures = [];
const printed = new Map();

function nameOf(node) {
  const titles = [];
  for (; node.parent; node = node.parent) titles.unshift(node.name);
  return titles.join(report.separator);
}

function skipUnwanted(block) {
  for (const child of block.children) {
    if (child.children) skipUnwanted(child);
    else if (!report.wanted(nameOf(child))) child.mode = 'skip';
  }
}

// Only jest-circus's events tell a focused test from one that merely ran.
function listenToCircus() {
  const file = locate(...core, 'jest-config', 'jest-circus/runner');
  const loaded = require(file);
  const run = loaded.default ?? loaded;
  const heard = report.overhear();
  require.cache[file].exports = (globalConfig, config, environment, ...rest) => {
    const own = environment.handleTestEvent?.bind(environment);
    environment.handleTestEvent = (event, state) => {
      if (event.mode === 'only' && event.name !== 'finish_describe_definition') failures.push(report.focused(event.asyncError?.stack));
      if (event.name === 'run_start') skipUnwanted(state.rootDescribeBlock);
      if (event.name === 'test_start') heard();
      if (event.name === 'test_done') printed.set(nameOf(event.test), heard());
      return own?.(event, state);
    };
    return run(globalConfig, config, environment, ...rest);
  };
}

function readTest(test) {
  const name = [...test.ancestorTitles, test.title].join(report.separator);
  const status = { passed: 'passed', failed: 'failed' }[test.status] ?? 'skipped';
  const result = { name, status, line: test.location?.line, duration: test.duration, output: printed.get(name) };
  if (test.status === 'todo') result.reason = 'todo';
  if (status === 'failed') {
    const [detail] = test.failureDetails ?? [];
    const stack = report.plain(test.failureMessages.join('\n'));
    const found = report.failure(detail?.matcherResult ?? detail);
    // With both values the report draws its own diff.
    const [message] = stack.replace(/^Error: /, '').split(found.expected === undefined ? /\n\s+at / : '\n');
    result.failure = { ...found, stack, message };
  }
  return result;
}

// The modules that the running file has loaded. jest reads them again for each file.
const loaded = new Set();
let running, resolvers;

function listenToModules() {
  const { compileFunction, Script } = vm;
  vm.compileFunction = (code, parameters, options) => {
    loaded.add(options?.filename);
    return compileFunction(code, parameters, options);
  };
  // jest 29 makes scripts.
  vm.Script = new Proxy(Script, {
    construct(target, args, derived) {
      loaded.add(args[1]?.filename);
      return Reflect.construct(target, args, derived);
    },
  });
}

function endTurn() {
  // A type checker remembers every module, and node those that jest's own plugins load.
  const checked = Object.keys(require.cache).some((file) => file.includes('/node_modules/typescript/'));
  if (running) report.endTurn(running, results.get(running), checked ? [] : [...loaded].filter((file) => typeof file === 'string' && !require.cache[file]));
}

// Makes jest look again for each module, since a file that only mocks one depends on its being there.
function forgetResolutions(resolver) {
  resolver.constructor.clearDefaultResolverCache();
  for (const cache of Object.values(resolver)) if (cache instanceof Map) cache.clear();
}

// jest gives each file its own globals, but they all share the folder and node's own modules.
const coreModules = 'child_process crypto dns events fs fs/promises http https net os path readline stream timers tls url util zlib'.split(' ');
// It stands for an attribute that node makes at its first use.
const lazy = Symbol('lazy');
let untouched;

function isUntouched() {
  const values = new Map([['folder', process.cwd()]]);
  for (const name of coreModules) {
    for (const [key, { value, get }] of Object.entries(Object.getOwnPropertyDescriptors(require(name)))) values.set(`${name} ${key}`, get ? lazy : value);
  }
  untouched ??= values;
  return values.size === untouched.size && [...untouched].every(([key, value]) => value === lazy || Object.is(values.get(key), value));
}

// This is jest's sequencer too.
module.exports = class Reporter {
  sort(tests) {
    resolvers = new Set(tests.map((test) => test.context.resolver));
    // A global set-up would be shared by the files.
    const shared = tests.some(({ context: { config } }) => config.globalSetup || config.globalTeardown);
    return order.files.slice(0, shared ? 1 : undefined).flatMap((file) => tests.filter((test) => test.path === file));
  }

  cacheResults() {}

  onTestFileStart(test) {
    if (!order.turns || test.path === running) return;
    endTurn();
    loaded.clear();
    if (!isUntouched() || !report.beginTurn(test.path)) process.exit(0);
    for (const resolver of resolvers) forgetResolutions(resolver);
    running = test.path;
  }

  onTestFileResult(_, file) {
    // A file runs once for each of jest's projects that has it.
    const found = results.get(file.testFilePath) ?? { tests: [], failures: [] };
    results.set(file.testFilePath, found);
    found.tests.push(...file.testResults.map(readTest));
    if (file.testExecError) {
      const { message, stack } = file.testExecError;
      failures.push({ kind: 'fault', message: report.plain(message || stack || file.failureMessage).split(/\n\s+at /)[0], stack: report.plain(stack || file.failureMessage) });
    }
    const { uncheckedKeys, added, updated } = file.snapshot;
    failures.push(...report.snapshotFailures({ obsolete: uncheckedKeys, changed: added + updated }));
    found.failures.push(...failures.splice(0));
  }

  onRunComplete(_, { runExecError }) {
    for (const found of runExecError ? results.values() : []) found.failures.push(report.failure(runExecError, 'fault'));
    endTurn();
    report.finish((file) => results.get(file));
  }
};

process.env.NODE_ENV ??= 'test';
const maps = order.shared ?? {};
shareHasteMaps(maps);
const search = require(locate(...core)).SearchSource.prototype;
const args = [...process.argv.slice(2), '--runInBand', '--coverage=false', '--no-cache', `--cacheDirectory=${path.join(__dirname, 'cache')}`];
if (order.files) {
  search.getTestPaths = async function () {
    return this.findTestsByPaths(order.files);
  };
  listenToCircus();
  if (order.turns) {
    listenToModules();
    args.push(`--testSequencer=${__filename}`);
  }
  // Without --forceExit an open handle would hang a file that passes in one of jest's workers.
  args.push(`--reporters=${__filename}`, '--testLocationInResults', '--verbose', '--forceExit', report.updating ? '--updateSnapshot' : '--ci');
} else {
  const files = [];
  const { getTestPaths } = search;
  search.getTestPaths = async function (...given) {
    const found = await getTestPaths.apply(this, given);
    files.push(...found.tests.map((test) => test.path));
    return { ...found, tests: [] };
  };
  process.on('exit', () => report.list(files, Object.fromEntries(Object.entries(maps).sort())));
  args.push('--listTests');
}
process.argv.splice(1, Infinity, path.join(order.tool, 'bin', 'jest.js'), ...args);
require(locate('jest-cli')).run(args);
