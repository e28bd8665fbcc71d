// Signs in through Keycloak. The tokens are kept for the browser tab, so both pages share them.

export const settings = JSON.parse(document.getElementById("page").dataset.settings);
export const endpoint = new URL("../graphql", import.meta.url).href;

const SIGN_IN_OFFERED = "moorage:sign-in-offered";
const LEAST_SECONDS_LEFT = 10;

const here = location.origin + location.pathname;

export class Account {
  #users;
  #onChange;
  #renewal;

  // `onChange` gets the user's `name`, or null, and any `problem` with signing in or out.
  // Without `keepAlive`, tokens are renewed only when they are needed.
  constructor({ keepAlive, onChange }) {
    this.#onChange = onChange;
    this.#users = new oidc.UserManager({
      authority: settings.issuer,
      client_id: settings.clientId,
      redirect_uri: here,
      post_logout_redirect_uri: here,
      automaticSilentRenew: keepAlive,
      requestTimeoutInSeconds: 10,
    });
    this.#users.events.addUserUnloaded(() => this.#report());
  }

  async start() {
    const address = location.href;
    if (new URL(address).searchParams.has("state")) {
      history.replaceState(null, "", here);
      try {
        await this.#users.signinRedirectCallback(address);
      } catch (error) {
        return this.#report(error);
      }
    }
    await this.#report();
    // Only once, so that signing out or going back does not lead straight to the form again.
    if (!(await this.#users.getUser()) && !sessionStorage.getItem(SIGN_IN_OFFERED)) this.signIn();
  }

  // Null if nobody is signed in. It throws if Keycloak is needed, and is away.
  async token() {
    const user = await this.#users.getUser();
    if (!user || user.expires_in > LEAST_SECONDS_LEFT) return user?.access_token ?? null;
    // One at a time, since a realm may let each refresh token be used only once.
    this.#renewal ??= this.#renew().finally(() => (this.#renewal = null));
    return this.#renewal;
  }

  signIn() {
    sessionStorage.setItem(SIGN_IN_OFFERED, "true");
    this.#users.signinRedirect().catch((error) => this.#report(error));
  }

  signOut() {
    this.#users.signoutRedirect().catch((error) => this.#report(error));
  }

  async #renew() {
    try {
      return (await this.#users.signinSilent()).access_token;
    } catch (error) {
      // Only a refusal ends the sign-in. After an outage, the next request tries again.
      if (error.error !== "invalid_grant") throw new Error(describe(error));
      await this.#users.removeUser();
      return null;
    }
  }

  async #report(error) {
    const profile = (await this.#users.getUser())?.profile;
    const name = profile?.preferred_username ?? profile?.sub ?? null;
    this.#onChange({ name, problem: error ? describe(error) : null });
  }
}

function describe(error) {
  return `Keycloak at ${settings.issuer}: ${error.message.replace(/\.$/, "")}.`;
}
