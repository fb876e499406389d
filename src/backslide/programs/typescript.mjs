// Module hooks that let Node import TypeScript, with the project's own compiler if it has one.
import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import * as modules from 'node:module';
import { fileURLToPath } from 'node:url';

const TYPESCRIPT = /\.[cm]?ts$/;
let python;

export function initialize(data) {
  python = data;
}

export function resolve(specifier, context, next) {
  if (specifier.startsWith('.') && TYPESCRIPT.test(context.parentURL ?? '')) {
    const stem = specifier.replace(/\.js$/, '');
    const names = [`${stem}.ts`, `${stem}.js`, `${stem}/index.ts`, `${stem}/index.js`];
    specifier = names.find((name) => existsSync(new URL(name, context.parentURL))) ?? specifier;
  }
  return next(specifier, context);
}

function installed(name, url) {
  try {
    return modules.createRequire(url)(name);
  } catch {
    return undefined;
  }
}

function compiled(url) {
  const source = readFileSync(fileURLToPath(url), 'utf8');
  const esbuild = installed('esbuild', url);
  if (esbuild) return esbuild.transformSync(source, { loader: 'ts' }).code;
  const typescript = installed('typescript', url);
  if (typescript?.transpile) return typescript.transpile(source, { module: 'esnext', target: 'es2022' });
  const stripper = fileURLToPath(new URL('typescript.py', import.meta.url));
  return execFileSync(python, ['-P', stripper], { input: source, encoding: 'utf8' });
}

export function load(url, context, next) {
  if (!TYPESCRIPT.test(url)) return next(url, context);
  const source = compiled(url);
  const format = /^\s*(import|export)\b/m.test(source) ? 'module' : 'commonjs';
  return { format, source, shortCircuit: true };
}
