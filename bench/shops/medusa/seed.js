// Gives a running Medusa a product for each number of units in STOCK, and
// writes what a test needs to know to the file that SEED_FILE names.
const { writeFileSync } = require('node:fs')

const { ADMIN_EMAIL, ADMIN_PASSWORD, PORT, SEED_FILE, STOCK } = process.env

let token = ''

async function call(path, body) {
  const response = await fetch(`http://127.0.0.1:${PORT}${path}`, {
    method: body ? 'POST' : 'GET',
    headers: { 'Content-Type': 'application/json', Authorization: `Bearer ${token}` },
    body: JSON.stringify(body),
  })
  if (!response.ok) throw new Error(`${path}: ${response.status} ${await response.text()}`)
  return response.json()
}

async function addWarehouse(channel, profile) {
  const { stock_location: location } = await call('/admin/stock-locations', { name: 'Warehouse' })
  const at = `/admin/stock-locations/${location.id}`
  await call(`${at}/sales-channels`, { add: [channel] })
  await call(`${at}/fulfillment-providers`, { add: ['manual_manual'] })
  const { stock_location: withSets } = await call(`${at}/fulfillment-sets?fields=*fulfillment_sets`, { name: 'Post', type: 'shipping' })
  const { fulfillment_set: set } = await call(`/admin/fulfillment-sets/${withSets.fulfillment_sets[0].id}/service-zones`, {
    name: 'Germany',
    geo_zones: [{ type: 'country', country_code: 'de' }],
  })
  const { shipping_option: option } = await call('/admin/shipping-options', {
    name: 'Post',
    service_zone_id: set.service_zones[0].id,
    shipping_profile_id: profile,
    provider_id: 'manual_manual',
    price_type: 'flat',
    type: { label: 'Post', code: 'post' },
    prices: [{ currency_code: 'eur', amount: 5 }],
  })
  return { location: location.id, shipping: option.id }
}

async function addProduct(name, units, channel, profile, location) {
  const { product } = await call('/admin/products?fields=*variants.inventory_items', {
    title: name,
    status: 'published',
    shipping_profile_id: profile,
    sales_channels: [{ id: channel }],
    options: [{ title: 'Size', values: ['One'] }],
    variants: [{ title: name, sku: name, manage_inventory: true, options: { Size: 'One' }, prices: [{ currency_code: 'eur', amount: 10 }] }],
  })
  const [variant] = product.variants
  await call(`/admin/inventory-items/${variant.inventory_items[0].inventory_item_id}/location-levels`, {
    location_id: location,
    stocked_quantity: units,
  })
  return variant.id
}

async function main() {
  token = (await call('/auth/user/emailpass', { email: ADMIN_EMAIL, password: ADMIN_PASSWORD })).token
  const channel = (await call('/admin/sales-channels', { name: 'Web' })).sales_channel.id
  const profile = (await call('/admin/shipping-profiles', { name: 'Parcels', type: 'default' })).shipping_profile.id
  await call('/admin/regions', { name: 'Europe', currency_code: 'eur', countries: ['de'], payment_providers: ['pp_card_test'] })
  const { location, shipping } = await addWarehouse(channel, profile)

  const products = []
  for (const [i, units] of JSON.parse(STOCK).entries()) {
    products.push(await addProduct(`product-${i}`, units, channel, profile, location))
  }

  const { api_key: storefront } = await call('/admin/api-keys', { title: 'Storefront', type: 'publishable' })
  await call(`/admin/api-keys/${storefront.id}/sales-channels`, { add: [channel] })
  const { api_key: admin } = await call('/admin/api-keys', { title: 'Stockgate', type: 'secret' })
  const region = (await call('/admin/regions')).regions[0].id
  writeFileSync(SEED_FILE, JSON.stringify({ products, region, shipping, storeKey: storefront.token, adminKey: admin.token }))
}

main().catch((error) => {
  console.error(error)
  process.exit(1)
})
