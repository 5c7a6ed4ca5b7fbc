// The fields of each outside source of logins.

import { t } from "../../i18n";
import { type AuthDraft, usesSecret } from "../../lib/auth-draft";
import type { Binding } from "../../lib/binding";
import { PairsEditor } from "../../parts/pairs-editor";
import { CheckField, Fields, Folded, NumberField, SelectField, TextField } from "../../ui/fields";

const HASHES = ["plain", "sha256", "sha512", "bcrypt", "pbkdf2"] as const;
const SALT_POSITIONS = ["prefix", "suffix", "disable"] as const;
const DIGESTS = ["sha256", "sha512", "sha1"] as const;
const PUBLIC_KEY_ALGORITHMS = ["RS256", "RS384", "RS512", "ES256", "ES384", "ES512"] as const;
const ALGORITHMS = ["HS256", "HS384", "HS512", ...PUBLIC_KEY_ALGORITHMS] as const;

const asOptions = <Name extends string>(names: readonly Name[]) =>
  names.map((name) => [name, name] as const);

function TimingFields(props: { timeout: Binding<number>; cache: Binding<number> }) {
  const suffix = t("unit.seconds");
  return (
    <>
      <NumberField bind={props.timeout} label={t("auth.timeout")} suffix={suffix} />
      <NumberField
        bind={props.cache}
        label={t("auth.cache")}
        hint={t("auth.cache.hint")}
        suffix={suffix}
      />
    </>
  );
}

function AuthorityField({ bind }: { bind: Binding<string> }) {
  return (
    <Folded title={t("certificate.title")}>
      <TextField bind={bind} label={t("tls.ca")} hint={t("tls.ca.hint")} rows={3} mono />
    </Folded>
  );
}

export function SqlFields({
  sql,
  isPostgres,
}: {
  sql: Binding<AuthDraft["sql"]>;
  isPostgres: boolean;
}) {
  const hash = sql.value.passwordHash;
  return (
    <Fields>
      <TextField
        bind={sql.at("dsn")}
        label={t("sql.dsn")}
        placeholder={
          isPostgres
            ? "postgres://mqtt:password@127.0.0.1:5432/mqtt"
            : "mqtt:password@tcp(127.0.0.1:3306)/mqtt"
        }
        mono
        wide
      />
      <TextField
        bind={sql.at("passwordQuery")}
        label={t("sql.passwordQuery")}
        hint={t("sql.passwordQuery.hint")}
        rows={2}
        mono
        wide
      />
      <TextField
        bind={sql.at("aclQuery")}
        label={t("sql.aclQuery")}
        hint={t("sql.aclQuery.hint")}
        rows={2}
        mono
        wide
      />
      <SelectField
        bind={sql.at("passwordHash")}
        label={t("sql.hash")}
        options={asOptions(HASHES)}
      />
      {hash === "pbkdf2" && (
        <>
          <NumberField bind={sql.at("iterations")} label={t("sql.iterations")} />
          <SelectField
            bind={sql.at("digest")}
            label={t("sql.digest")}
            options={asOptions(DIGESTS)}
          />
        </>
      )}
      {hash !== "pbkdf2" && hash !== "bcrypt" && (
        <SelectField
          bind={sql.at("saltPosition")}
          label={t("sql.salt")}
          options={SALT_POSITIONS.map((position) => [position, t(`sql.${position}`)])}
        />
      )}
      <TimingFields timeout={sql.at("timeoutSeconds")} cache={sql.at("cacheSeconds")} />
    </Fields>
  );
}

function FixedKeyFields({ jwt }: { jwt: Binding<AuthDraft["jwt"]> }) {
  const { algorithm, isBase64 } = jwt.value;
  return (
    <>
      <SelectField
        bind={jwt.at("algorithm")}
        label={t("jwt.algorithm")}
        options={asOptions(ALGORITHMS)}
      />
      {usesSecret(algorithm) ? (
        <>
          <TextField
            bind={jwt.at("secret").named(isBase64 ? "jwt.secretBase64" : "jwt.secret")}
            label={t("jwt.secret")}
            type="password"
            wide
          />
          <CheckField bind={jwt.at("isBase64")} label={t("jwt.isBase64")} wide />
        </>
      ) : (
        <TextField bind={jwt.at("publicKey")} label={t("jwt.publicKey")} rows={5} mono wide />
      )}
    </>
  );
}

function KeySetFields({ jwt }: { jwt: Binding<AuthDraft["jwt"]> }) {
  return (
    <>
      <SelectField
        bind={jwt.at("onlyAlgorithm").named("jwt.algorithm")}
        label={t("jwt.algorithm")}
        options={[["", t("jwt.algorithm.ofKey")], ...asOptions(PUBLIC_KEY_ALGORITHMS)]}
      />
      <TextField
        bind={jwt.at("jwksUrl")}
        label={t("jwt.jwksUrl")}
        hint={t("jwt.jwksUrl.hint")}
        placeholder="https://id.example.com/.well-known/jwks.json"
        mono
        wide
      />
    </>
  );
}

export function JwtFields({ jwt }: { jwt: Binding<AuthDraft["jwt"]> }) {
  const { usesKeySet } = jwt.value;
  const optional = usesKeySet ? undefined : t("label.optional");
  return (
    <>
      <Fields>
        <SelectField
          bind={jwt.at("from")}
          label={t("jwt.from")}
          options={[
            ["password", t("label.password")],
            ["username", t("label.username")],
          ]}
        />
        <SelectField
          bind={jwt.at("usesKeySet")}
          label={t("jwt.keys")}
          options={[
            [false, t("jwt.keys.fixed")],
            [true, t("jwt.keys.set")],
          ]}
        />
        {usesKeySet ? <KeySetFields jwt={jwt} /> : <FixedKeyFields jwt={jwt} />}
        <TextField bind={jwt.at("issuer")} label={t("jwt.issuer")} placeholder={optional} />
        <TextField bind={jwt.at("audience")} label={t("jwt.audience")} placeholder={optional} />
        <TextField
          bind={jwt.at("usernameClaim")}
          label={t("jwt.usernameClaim")}
          placeholder="username, sub"
        />
        <TextField
          bind={jwt.at("groupsClaim")}
          label={t("jwt.groupsClaim")}
          hint={t("jwt.groupsClaim.hint")}
          placeholder={t("label.optional")}
        />
      </Fields>
      <PairsEditor bind={jwt.at("claims")} label={t("jwt.claims")} hint={t("jwt.claims.hint")} />
      <PairsEditor
        bind={jwt.at("attributeClaims")}
        label={t("jwt.attributeClaims")}
        hint={t("jwt.attributeClaims.hint")}
      />
      {usesKeySet && <AuthorityField bind={jwt.at("ca")} />}
    </>
  );
}

export function HttpFields({ http }: { http: Binding<AuthDraft["http"]> }) {
  return (
    <>
      <Fields>
        <TextField
          bind={http.at("url")}
          label="URL"
          placeholder="https://auth.example.com/mqtt"
          mono
          wide
        />
        <TimingFields timeout={http.at("timeoutSeconds")} cache={http.at("cacheSeconds")} />
      </Fields>
      <PairsEditor bind={http.at("headers")} label={t("http.headers")} />
      <AuthorityField bind={http.at("ca")} />
    </>
  );
}
