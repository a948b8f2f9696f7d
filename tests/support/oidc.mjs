// A real OpenID provider on loopback. usage: node oidc.mjs PACKAGE_FOLDER PORT
// A client's id is its subject, and any name signs in with any password. Names with "dev" or "lead" get that group.
// The clients "gate" and "gate-public" get opaque tokens for loopback sources; /control steers and counts those.
// So does any client that registers itself.
import { generateKeyPairSync, randomUUID, verify } from "node:crypto";
import { createServer } from "node:http";
import { pathToFileURL } from "node:url";

const [folder, port] = process.argv.slice(2);
const { default: Provider, errors } = await import(pathToFileURL(`${folder}/lib/index.js`));
const groups = (name) => ["dev", "lead"].filter((group) => name.includes(group));
const pair = generateKeyPairSync("rsa", { modulusLength: 2048 });
const key = pair.privateKey.export({ format: "jwk" });
const machine = { client_secret: "client-secret", grant_types: ["client_credentials"], response_types: [] };
const EXCHANGE = "urn:ietf:params:oauth:grant-type:token-exchange";
const gate = {
  application_type: "native",
  redirect_uris: ["http://127.0.0.1/callback", "http://127.0.0.1/console/accounts/callback"],
  grant_types: ["authorization_code", "refresh_token"],
};
const control = { ttl: 600, delay: 0, down: 0, echo: 0, asked: [], issued: [], registered: [], metadata: {} };

// The package leaves token exchange to its user.
async function exchange(ctx) {
  const { params, client, provider } = ctx.oidc;
  const [head, body, signature = ""] = params.subject_token.split(".");
  const signed = verify("sha256", Buffer.from(`${head}.${body}`), pair.publicKey, Buffer.from(signature, "base64url"));
  if (!signed || params.subject_token_type !== "urn:ietf:params:oauth:token-type:access_token") {
    throw new errors.InvalidRequest("subject_token");
  }
  const accountId = JSON.parse(Buffer.from(body, "base64url")).sub;
  const token = new provider.AccessToken({ accountId, client, scope: params.scope, aud: params.resource });
  const access_token = control.echo ? params.subject_token : await token.save();
  ctx.body = { access_token, token_type: "Bearer", expires_in: token.expiration };
}

async function steer(ctx, next) {
  if (ctx.path === "/control") {
    for (const [name, value] of Object.entries(ctx.query)) control[name] = JSON.parse(value);
    return void (ctx.body = control);
  }
  if (ctx.path !== "/token") {
    await next();
    if (ctx.path === "/reg" && ctx.status === 201) control.registered.push(ctx.body);
    if (ctx.path.startsWith("/.well-known/") && ctx.status === 200) Object.assign(ctx.body, control.metadata);
    return;
  }
  if (control.down) return void (ctx.status = 503);
  await next();
  control.asked.push(ctx.oidc?.params?.grant_type);
  control.issued.push(...[ctx.body.access_token, ctx.body.refresh_token].filter(Boolean));
  await new Promise((done) => setTimeout(done, control.delay * 1000));
}

const server = createServer().listen(Number(port), "127.0.0.1", () => {
  const issuer = `http://127.0.0.1:${server.address().port}`;
  const provider = new Provider(issuer, {
    jwks: { keys: [{ ...key, kid: randomUUID(), alg: "RS256" }] },
    cookies: { keys: [randomUUID()] },
    scopes: ["openid", "profile", "email", "gateway", "offline_access"],
    claims: { openid: ["sub", "groups"] },
    conformIdTokenClaims: false,
    clients: [
      ...["dev1", "lead1", "stranger", "owner", "brief-dev"].map((client_id) => ({ client_id, ...machine })),
      { ...gate, client_id: "gate-public", token_endpoint_auth_method: "none" },
      {
        ...gate,
        client_id: "gate",
        client_secret: "the gate's: secret+1",
        grant_types: [...gate.grant_types, "client_credentials", EXCHANGE],
      },
      {
        client_id: "console",
        client_secret: "client-secret",
        application_type: "native", // so that any loopback port is accepted
        redirect_uris: ["http://127.0.0.1/console/callback"],
      },
    ],
    findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId, groups: groups(accountId) }) }),
    extraTokenClaims: (_, token) => ({ groups: groups(token.accountId ?? token.clientId), team: { unit: "payments" } }),
    ttl: {
      ClientCredentials: (_, token) => (token.clientId.startsWith("brief") ? 2 : control.ttl),
      AccessToken: () => control.ttl,
    },
    clockTolerance: 0,
    rotateRefreshToken: true, // a second use revokes the whole grant
    features: {
      introspection: { enabled: true, allowedPolicy: () => true },
      revocation: { enabled: true },
      registration: { enabled: true, idFactory: () => `gate-${randomUUID()}` },
      registrationManagement: { enabled: true },
      clientCredentials: { enabled: true },
      resourceIndicators: {
        enabled: true,
        getResourceServerInfo: (_, audience, { clientId }) => ({
          audience,
          scope: "gateway",
          accessTokenFormat: clientId.startsWith("gate") ? "opaque" : "jwt",
        }),
      },
    },
  });
  provider.registerGrantType(EXCHANGE, exchange, ["subject_token", "subject_token_type", "resource", "scope"]);
  provider.use(steer);
  server.on("request", provider.callback());
  console.log(`ready ${issuer}`);
});
