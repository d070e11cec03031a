import { startWorkerd } from "../../support/workerd.ts";

const SEED_ROWS = 1000;

const entryOf = (number) => ({
  source: `import { workerOf } from "./test/integration/schema-changes/worker.js";
    const { Store, worker } = workerOf(${number});
    export { Store, worker as default };`,
});

/** Release 1 on real workerd, with the means to deploy the others. */
export async function startDeployment() {
  const workerd = await startWorkerd({ entry: entryOf(1) });

  async function post(path, body): Promise<any> {
    const response = await fetch(workerd.url + path, { method: "POST", body: JSON.stringify(body) });
    return response.json();
  }

  function store(id) {
    const attempt = (path, args = {}) => post(`/stores/${id}/call/${path}`, args);
    const control = (method, argument: unknown = null) => post(`/test/${id}/${method}`, argument);
    async function call(path, args = {}) {
      const { value, error } = await attempt(path, args);
      if (error) throw Object.assign(new Error(error.message), error);
      return value;
    }
    return {
      attempt,
      call,
      control,
      write: (method, ...args) => call("write", { method, args }),
      async seed(rowCount) {
        for (let from = 0; from < rowCount; from += SEED_ROWS) {
          await call("seed", { from, count: Math.min(SEED_ROWS, rowCount - from) });
        }
      },
      async record(key) {
        const [row] = await control("sql", `SELECT text FROM tidewire_records WHERE key = '${key}'`);
        return row && JSON.parse(row.text.slice(0, -1));
      },
    };
  }

  return {
    workerd,
    store,
    deploy: (number) => workerd.restart({ entry: entryOf(number) }),
    logged: (event, storeId) =>
      workerd.logs
        .filter(({ message }) => message.includes(`"event":"${event}","storeId":"${storeId}"`))
        .map(({ message }) => JSON.parse(message)),
  };
}
