// Sends a Node program's model calls to the tap, whatever address its code names.
"use strict";
const http = require("node:http");
const https = require("node:https");
const { syncBuiltinESMExports } = require("node:module");
const { urlToHttpOptions } = require("node:url");

const [tap, paths] = (process.env.BACKSLIDE_TAP ?? "").split(" ");

// A hooked program needs no variable, and one that we added would hide the value in its `.env`.
for (const name of (process.env.BACKSLIDE_TAP_ADDED ?? "").split(" ")) delete process.env[name];
delete process.env.BACKSLIDE_TAP_ADDED;

/** The tap's address for a model call. Null for any other request. */
function diverted(method, url) {
  if (!tap || method?.toUpperCase() !== "POST" || url.startsWith(tap)) return null;
  return new RegExp(paths).test(url.split("?")[0]) ? `${tap}/${url.replace("://", "/")}` : null;
}

const fetchDirectly = globalThis.fetch;
globalThis.fetch = function fetch(input, init) {
  const url = diverted(init?.method ?? input?.method, String(input?.url ?? input));
  if (!url) return fetchDirectly(input, init);
  // The program's own dispatcher may lead to a proxy.
  return fetchDirectly(input?.url ? new Request(url, input) : url, { ...init, dispatcher: undefined });
};

// For axios, node-fetch and the SDKs that are built on them.
const requestPlainly = http.request;
for (const [scheme, library] of [["http:", http], ["https:", https]]) {
  const requestDirectly = library.request;
  library.request = function request(...given) {
    const callback = given.filter((part) => typeof part === "function");
    const parts = given.filter((part) => typeof part !== "function");
    const isUrl = (part) => typeof part === "string" || part instanceof URL;
    const options = Object.assign({}, ...parts.map((p) => (isUrl(p) ? urlToHttpOptions(new URL(p)) : p)));
    const name = options.hostname ?? options.host ?? "localhost";
    const host = (name.includes(":") ? `[${name}]` : name) + (options.port ? `:${options.port}` : "");
    const path = options.path ?? "/";
    const meant = path.startsWith("/") ? `${scheme}//${host}${path}` : path;
    const url = options.socketPath ? null : diverted(options.method, meant);
    if (!url) return requestDirectly.apply(this, given);
    const { method, headers, auth, signal, timeout } = options;
    return requestPlainly(url, { method, headers, auth, signal, timeout }, ...callback);
  };
}
syncBuiltinESMExports();
