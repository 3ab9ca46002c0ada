const { defineConfig } = require('@medusajs/framework/utils')

const secret = 'a-secret-for-loopback-tests'

module.exports = defineConfig({
  admin: { disable: true },
  projectConfig: {
    databaseUrl: process.env.DATABASE_URL,
    http: { storeCors: '', adminCors: '', authCors: '', jwtSecret: secret, cookieSecret: secret },
  },
  modules: [{ resolve: '@medusajs/medusa/payment', options: { providers: [{ resolve: require.resolve('./card.js'), id: 'test' }] } }],
})
