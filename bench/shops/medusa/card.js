// Medusa's own payment provider accepts everything. This one declines a session
// that was opened with {"decline": true}.
const { AbstractPaymentProvider, ModuleProvider, Modules } = require('@medusajs/framework/utils')

class Card extends AbstractPaymentProvider {
  static identifier = 'card'

  async initiatePayment({ data }) {
    return { id: crypto.randomUUID(), data }
  }

  async authorizePayment({ data }) {
    return { data, status: data.decline ? 'error' : 'authorized' }
  }

  async cancelPayment({ data }) {
    return { data }
  }

  async deletePayment({ data }) {
    return { data }
  }
}

module.exports = ModuleProvider(Modules.PAYMENT, { services: [Card] })
