// Starts `opcheck server`, which does all the work.
const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;
let output;
let starting = Promise.resolve();

async function pythonEnvironments() {
  const api = await vscode.extensions.getExtension("ms-python.python")?.activate();
  return api?.environments;
}

async function serverCommand() {
  const python =
    vscode.workspace.getConfiguration("opcheck").get("python") ||
    (await pythonEnvironments())?.getActiveEnvironmentPath().path;
  return python
    ? { command: python, args: ["-P", "-m", "opcheck", "server"] }
    : { command: "opcheck", args: ["server"] };
}

async function start() {
  await deactivate();
  const server = await serverCommand();
  client = new LanguageClient("opcheck", "opcheck", server, {
    documentSelector: [
      { scheme: "file", language: "python" },
      { scheme: "untitled", language: "python" },
      { scheme: "vscode-notebook-cell", language: "python" },
      { scheme: "file", pattern: "**/{opcheck,pyproject}.toml" },
    ],
    outputChannel: output,
  });
  try {
    await client.start();
  } catch {
    vscode.window.showWarningMessage(
      `opcheck did not start with ${server.command}. Install it there, or set opcheck.python.`,
    );
  }
}

// One after another, so that two changes in a row do not leave two servers.
function restart() {
  starting = starting.then(start, start);
  return starting;
}

async function activate(context) {
  output = vscode.window.createOutputChannel("opcheck");
  context.subscriptions.push(
    output,
    vscode.commands.registerCommand("opcheck.restart", restart),
    vscode.workspace.onDidChangeConfiguration((change) => change.affectsConfiguration("opcheck") && restart()),
  );
  const environments = await pythonEnvironments();
  if (environments) {
    context.subscriptions.push(environments.onDidChangeActiveEnvironmentPath(restart));
  }
  await restart();
}

async function deactivate() {
  if (client?.isRunning()) {
    await client.stop();
  }
}

module.exports = { activate, deactivate };
