// Lists the files that `node --test` would run, or is its reporter for one of them.
'use strict';
const fs = require('node:fs');
const path = require('node:path');
const report = require('./report.cjs');

function listFiles(given) {
  const script = process.features.typescript ? /\.[cm]?[jt]s$/ : /\.[cm]?js$/;
  const named = /^test(-.+)?$|.[.\-_]test$/;
  const walk = (dir, inTests) =>
    fs.readdirSync(dir, { withFileTypes: true }).flatMap((entry) => {
      const file = path.join(dir, entry.name);
      const status = entry.isSymbolicLink() ? fs.statSync(file, { throwIfNoEntry: false }) : entry;
      // Versions that search with patterns pass over hidden names.
      if (entry.name === 'node_modules' || (fs.globSync && entry.name.startsWith('.'))) return [];
      if (status?.isDirectory()) return walk(file, inTests || entry.name === 'test');
      return script.test(entry.name) && (inTests || named.test(entry.name.replace(script, ''))) ? [file] : [];
    });
  const expand = (name) => {
    if (fs.globSync && !fs.existsSync(name)) return fs.globSync(name, { exclude: (file) => path.basename(file) === 'node_modules' });
    return fs.statSync(name).isDirectory() ? walk(name, given.length > 0 && path.basename(name) === 'test') : [name];
  };
  report.list((given.length > 0 ? given : ['.']).flatMap(expand).map((file) => path.resolve(file)));
}

function failureOf(error) {
  const kind = { testTimeoutFailure: 'timeout', testCodeFailure: undefined }[error?.failureType ?? 'testCodeFailure'];
  return report.failure(error?.cause ?? error, kind);
}

module.exports = async function* reporter(events) {
  const tests = [];
  const failures = [];
  const titles = [];
  for await (const { type, data } of events) {
    if (type === 'test:stdout' || type === 'test:stderr') yield data.message;
    if (type === 'test:diagnostic' && /^(Error|Warning):/.test(data.message)) yield `${data.message}\n`;
    if (type === 'test:start') titles.splice(data.nesting, Infinity, data.name);
    if (type !== 'test:pass' && type !== 'test:fail') continue;
    const { error, duration_ms: duration } = data.details;
    const whole = data.nesting === 0 && path.resolve(data.name) === report.order.files[0];
    const excused = data.todo !== undefined || data.skip !== undefined;
    if (type === 'test:fail' && (whole || data.details.type === 'suite')) {
      if (error?.failureType !== 'subtestsFailed') failures.push({ ...failureOf(error), kind: 'fault' });
    } else if (data.details.type !== 'suite' || excused) {
      const status = excused ? 'skipped' : type === 'test:pass' ? 'passed' : 'failed';
      tests.push({
        name: whole ? path.basename(data.name) : [...titles.slice(0, data.nesting), data.name].join(report.separator),
        status,
        line: data.file === report.order.files[0] ? data.line : undefined,
        duration,
        reason: data.todo === undefined ? (typeof data.skip === 'string' ? data.skip : undefined) : 'todo',
        failure: status === 'failed' ? failureOf(error) : undefined,
      });
    }
  }
  report.finish(() => ({ tests, failures }));
};

if (require.main === module) listFiles(process.argv.slice(2));
