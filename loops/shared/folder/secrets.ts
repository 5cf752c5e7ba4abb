import ignore from 'ignore';

const DATA_FORMATS = 'json yml yaml toml ini xml csv txt conf cfg properties db'.split(' ');

/** In .gitignore's syntax. Source code that is only named after secrets, such as credentials.ts, is not among them. */
const SECRET_NAMES = [
  '.git .hg .svn .loopchart',
  '.env* *.env .dev.vars *.tfvars *.tfvars.json *.tfstate .*_history',
  '*.pem *.key *.p8 *.p12 *.pfx *.ppk *.jks *.keystore *.kdbx *.gpg id_rsa* id_dsa* id_ecdsa* id_ed25519*',
  '.ssh .gnupg .aws .azure .kube **/.docker/config.json kubeconfig .vault-token',
  '.npmrc .yarnrc.yml .pypirc .netrc _netrc .pgpass .my.cnf .htpasswd .git-credentials .s3cfg auth.json token.json',
  'credentials .credentials secrets .secrets *.secret *.secrets',
  ...DATA_FORMATS.map((format) => `*credentials.${format} *secret.${format} *secrets.${format}`),
  'client_secret*.json',
].flatMap((names) => names.split(' '));

const COPY_SUFFIX = /(?:\.(?:bak|backup|old|orig|local|gz)|~)$/i;
/** With the start of its body, so that code which only looks for the header stays readable. */
const PRIVATE_KEY = /PRIVATE KEY(?: BLOCK)?-----(?:\s|\\[rn]){1,80}(?:[A-Za-z0-9+/]{40}|Proc-Type:|Version:|Comment:)/;

/** Gives a test for paths, which are relative and have forward slashes. */
export function secretPaths(): (path: string) => boolean {
  const names = ignore({ allowRelativePaths: true }).add(SECRET_NAMES);
  return (path) => names.ignores(path) || names.ignores(path.replace(COPY_SUFFIX, '') || path);
}

export function holdsPrivateKey(text: string): boolean {
  return PRIVATE_KEY.test(text);
}
