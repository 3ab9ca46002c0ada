// Starts Vendure on an empty database with a product for each number of units in STOCK.
// When it is ready, it writes what a test needs to know to the file that SEED_FILE names.
const { writeFileSync } = require('node:fs')
const { bootstrap, DefaultLogger, dummyPaymentHandler, LogLevel, Populator } = require('@vendure/core')

const { DATABASE_URL, PORT, SEED_FILE, STOCK } = process.env
const operator = { identifier: 'operator', password: 'a-password-for-loopback-tests' }

let session = ''

async function admin(query, variables) {
  const response = await fetch(`http://127.0.0.1:${PORT}/admin-api`, {
    method: 'POST',
    headers: { 'Content-Type': 'application/json', Authorization: `Bearer ${session}` },
    body: JSON.stringify({ query, variables }),
  })
  session = response.headers.get('vendure-auth-token') ?? session
  const { data, errors } = await response.json()
  if (errors) throw new Error(JSON.stringify(errors))
  return Object.values(data)[0]
}

const named = (name, more) => [{ languageCode: 'en', name, ...more }]

async function addProduct(name, units) {
  const product = await admin('mutation($in: CreateProductInput!) { createProduct(input: $in) { id } }', {
    in: { translations: named(name, { slug: name, description: '' }) },
  })
  const [variant] = await admin('mutation($in: [CreateProductVariantInput!]!) { createProductVariants(input: $in) { id } }', {
    in: [{ productId: product.id, sku: name, price: 1000, stockOnHand: units, translations: named(name) }],
  })
  return variant.id
}

async function main() {
  const app = await bootstrap({
    apiOptions: { hostname: '127.0.0.1', port: Number(PORT) },
    authOptions: {
      tokenMethod: ['cookie', 'bearer', 'api-key'],
      cookieOptions: { secret: 'a-secret-for-loopback-tests' },
      requireVerification: false,
      superadminCredentials: operator,
    },
    dbConnectionOptions: { type: 'postgres', url: DATABASE_URL, synchronize: true },
    paymentOptions: { paymentMethodHandlers: [dummyPaymentHandler] },
    logger: new DefaultLogger({ level: LogLevel.Warn }),
  })
  await app.get(Populator).populateInitialData({
    defaultLanguage: 'en',
    defaultZone: 'Europe',
    countries: [{ name: 'Germany', code: 'DE', zone: 'Europe' }],
    taxRates: [{ name: 'Standard', percentage: 19 }],
    shippingMethods: [{ name: 'Post', price: 500 }],
    paymentMethods: [{ name: 'card', handler: { code: dummyPaymentHandler.code, arguments: [{ name: 'automaticSettle', value: 'true' }] } }],
    collections: [],
  })

  await admin('mutation($identifier: String!, $password: String!) { login(username: $identifier, password: $password) { __typename } }', operator)
  const products = []
  for (const [i, units] of JSON.parse(STOCK).entries()) products.push(await addProduct(`product-${i}`, units))
  const role = await admin('mutation { createRole(input: {code: "stockgate", description: "", permissions: [ReadOrder, UpdateOrder]}) { id } }')
  const { apiKey } = await admin('mutation($in: CreateApiKeyInput!) { createApiKey(input: $in) { apiKey } }', {
    in: { roleIds: [role.id], translations: named('stockgate') },
  })
  writeFileSync(SEED_FILE, JSON.stringify({ products, adminKey: apiKey }))
}

main().catch((error) => {
  console.error(error)
  process.exit(1)
})
