// Compiled JavaScript, a worker thread, the thread pool and a child.
"use strict";
const { execFileSync } = require("child_process");
const { pbkdf2 } = require("crypto");
const { Worker, isMainThread, parentPort } = require("worker_threads");

/** @param {number} rounds */
function churn(rounds) {
  let check = 0;
  for (let round = 0; round < rounds; round++) {
    const items = Array.from({ length: 20000 }, (_, i) => ({ key: (i * 7919 + round) % 10007 }));
    items.sort((a, b) => a.key - b.key);
    check += JSON.stringify(items).length;
  }
  return check;
}

if (isMainThread) {
  const fromWorker = new Promise((done) => new Worker(__filename).on("message", done));
  const fromPool = new Promise((done) => pbkdf2("a", "b", 400000, 8, "sha256", (_, key) => done(key)));
  console.log(churn(50), execFileSync("echo", ["child"]).toString());
  Promise.all([fromWorker, fromPool]).then(console.log);
} else {
  parentPort?.postMessage(churn(50));
}
